local expect = require("./expect")
local DataStoreService = game:GetService("DataStoreService")

local store = DataStoreService:GetDataStore("players")
expect.equal(DataStoreService:GetDataStore("players", "global"), store)
local setOptions = Instance.new("DataStoreSetOptions")
setOptions:SetMetadata({ region = "eu" })
local version = store:SetAsync("ana", { coins = 1 }, { 42 }, setOptions)
local startTime = time()
local value, info = store:GetAsync("ana")
expect.equal(math.round((time() - startTime) * 1000), 17) -- The cache has served it in one frame. A request takes 20 ms.
expect.equal({ value, info.Version, info:GetUserIds(), info:GetMetadata() }, { { coins = 1 }, version, { 42 }, { region = "eu" } })
local getOptions = Instance.new("DataStoreGetOptions")
getOptions.UseCache = false
store:GetAsync("ana", getOptions)
assert(time() > startTime)
expect.equal(store:GetVersionAsync("ana", version), { coins = 1 })

value, info = store:UpdateAsync("ana", function(old, oldInfo) return { coins = old.coins + 1 }, oldInfo:GetUserIds() end)
expect.equal({ value, info:GetUserIds(), info:GetMetadata() }, { { coins = 2 }, { 42 }, {} })
expect.equal(store:UpdateAsync("ana", function() return nil end), nil)
expect.failure("yield", store.UpdateAsync, store, "ana", function() store:GetAsync("bob") end)
expect.equal(store:GetVersionAtTimeAsync("ana", DateTime.now().UnixTimestampMillis), { coins = 2 })
expect.equal(store:IncrementAsync("bob", 5), 5)
expect.equal(store:RemoveAsync("bob"), 5)
expect.equal(store:ListVersionsAsync("bob", Enum.SortDirection.Descending):GetCurrentPage()[1].IsDeleted, true)

local pages = store:ListKeysAsync("", 1)
expect.equal({ pages:GetCurrentPage(), pages.IsFinished }, { { { KeyName = "ana" } }, false })
pages:AdvanceToNextPageAsync()
expect.equal(pages:GetCurrentPage(), { { KeyName = "bob" } })
expect.equal(DataStoreService:ListDataStoresAsync():GetCurrentPage()[1].DataStoreName, "players")
local options = Instance.new("DataStoreOptions")
options.AllScopes = true
expect.equal(DataStoreService:GetDataStore("players", "", options):GetAsync("global/ana"), { coins = 2 })

local cycle = {}
cycle.self = cycle
expect.failure("102: KeyNameLimit", store.GetAsync, store, string.rep("k", 51))
expect.failure("103: ", store.SetAsync, store, "k", nil)
for _, unstorable in { cycle, { 1, key = 2 }, "\xff", 0 / 0, Vector3.one, workspace.Stub } do
	expect.failure("104: ", store.SetAsync, store, "k", unstorable)
end

local ordered = DataStoreService:GetOrderedDataStore("scores")
ordered:SetAsync("a", 3)
expect.equal(ordered:IncrementAsync("b", 4), 4)
expect.equal(ordered:UpdateAsync("a", function(score) return score * 2 end), 6)
expect.equal(ordered:GetSortedAsync(false, 10):GetCurrentPage(), { { key = "a", value = 6 }, { key = "b", value = 4 } })
expect.equal(ordered:BatchGetAsync({ "b", "c" }), { b = { value = 4 } })
expect.equal(ordered:RemoveAsync("b"), 4)
expect.failure("103: ", ordered.SetAsync, ordered, "a", 1.5)

-- The budget's worth is sent, 30 calls wait, and the rest are dropped.
local budget, droppedCount = DataStoreService:GetRequestBudgetForRequestType(Enum.DataStoreRequestType.SetIncrementAsync), 0
for index = 1, budget + 35 do
	task.spawn(function()
		local succeeded, problem = pcall(store.SetAsync, store, `burst-{index}`, 1)
		droppedCount += if not succeeded and string.find(problem, "^302: ") then 1 else 0
	end)
end
task.wait(1)
expect.equal(droppedCount, 5)
expect.failure("baseLimit is 61", DataStoreService.SetRateLimitForRequestType, DataStoreService, Enum.DataStoreRequestType.GetAsync, 61, 0)
print("passed")
