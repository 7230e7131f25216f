local expect = require("./expect")
local MemoryStoreService = game:GetService("MemoryStoreService")

local map = MemoryStoreService:GetHashMap("map")
expect.equal(map:SetAsync("a", { n = 1 }, 5), false)
expect.equal(map:SetAsync("a", { n = 2 }, 5), true)
expect.equal(map:GetAsync("a"), { n = 2 })
expect.equal(map:UpdateAsync("a", function() return nil end, 5), nil)
for _ = 1, 3 do
	task.spawn(map.UpdateAsync, map, "count", function(count) return (count or 0) + 1 end, 60)
end
task.wait(6)
expect.equal(map:GetAsync("a"), nil)
local pages, pageCount, listed = map:ListItemsAsync(100), 1, {}
while true do
	table.move(pages:GetCurrentPage(), 1, #pages:GetCurrentPage(), #listed + 1, listed)
	if pages.IsFinished then
		break
	end
	pages:AdvanceToNextPageAsync()
	pageCount += 1
end
expect.equal(listed, { { key = "count", value = 3 } })
expect.equal(pageCount, 22) -- As on Roblox, a page scans some of the partitions, and may be empty.
map:RemoveAsync("count")
expect.equal(map:GetAsync("count"), nil)
expect.failure("TransformCallbackFailed", map.UpdateAsync, map, "a", function() task.wait() end, 5)
expect.failure("InvalidExpirationTime", map.SetAsync, map, "a", 1, -1)
expect.failure("ItemValueSizeTooLarge", map.SetAsync, map, "a", string.rep("x", 40000), 5)
expect.failure("InvalidRequest", map.SetAsync, map, "a", { workspace.Stub }, 5)

local sorted = MemoryStoreService:GetSortedMap("sorted")
sorted:SetAsync("ant", 1, 60, 7)
sorted:SetAsync("dog", 2, 60, "10")
expect.equal({ sorted:UpdateAsync("cat", function() return 3, 10 end, 60) }, { 3, 10 })
expect.equal({ sorted:GetAsync("dog") }, { 2, "10" })
expect.equal(sorted:GetRangeAsync(Enum.SortDirection.Ascending, 1, { sortKey = 7 }), { { key = "cat", value = 3, sortKey = 10 } })
expect.equal(sorted:GetRangeAsync(Enum.SortDirection.Descending, 1)[1].key, "dog")
expect.equal(sorted:GetSizeAsync(), 3)

local queue, startTime = MemoryStoreService:GetQueue("queue", 10), time()
task.delay(3, queue.AddAsync, queue, "late", 60)
local values, readId = queue:ReadAsync(5)
expect.equal(values, { "late" })
expect.equal(math.floor(time() - startTime), 4) -- The attempts are at 0, 2 and 4 s.
expect.equal({ queue:GetSizeAsync(), queue:GetSizeAsync(true) }, { 1, 0 })
expect.equal(#queue:ReadAsync(1, false, 3), 0)
queue:RemoveAsync(readId)
expect.equal(queue:GetSizeAsync(), 0)
print("passed")
