local expect = require(script.Parent.expect)
local ServerStorage = game:GetService("ServerStorage")

local folder, events = Instance.new("Folder", ServerStorage), {}
folder.ChildAdded:Connect(function(child) table.insert(events, `added {child}`) end)
folder.AttributeChanged:Connect(function(name) table.insert(events, name) end)
task.delay(1, function()
	local coins = Instance.new("IntValue")
	coins.Name = "Coins"
	coins.Parent = folder
end)
expect.equal(folder:WaitForChild("Coins", 0.5), nil)
local coins = folder:WaitForChild("Coins")
coins.Changed:Connect(function(value) table.insert(events, value) end)
coins.Value = 0
coins.Value += 2.4
folder:SetAttribute("Level", 3)
expect.equal(events, { "added Coins", 2, "Level" })
expect.equal(coins:GetFullName(), "ServerStorage.Folder.Coins")
assert(coins:IsA("ValueBase") and coins:IsDescendantOf(game) and game:FindFirstChild("Coins", true) == coins)
expect.equal(folder:Clone().Coins.Value, 2)
expect.failure("Missing is not a valid member of Folder", function() return folder.Missing end)
expect.failure("circular", function() folder.Parent = coins end)
game:GetService("CollectionService"):AddTag(coins, "currency")
expect.equal(game:GetService("CollectionService"):GetTagged("currency")[1], coins)
folder:Destroy()
expect.equal(coins.Parent, nil)
expect.failure("locked", function() coins.Parent = workspace end)

local bindable = Instance.new("BindableFunction")
task.delay(1, function() bindable.OnInvoke = math.max end)
expect.equal(bindable:Invoke(1, 7), 7)

local HttpService = game:GetService("HttpService")
expect.equal(HttpService:JSONEncode({ a = { 1, 2.5, "é\n" }, [7] = {}, f = print }), [[{"a":[1,2.5,"é\n"],"7":[],"f":null}]])
expect.equal(HttpService:JSONDecode('{"a": [1, {"b": true}], "c": null}'), { a = { 1, { b = true } } })
expect.failure("Can't parse JSON", HttpService.JSONDecode, HttpService, "[1,")
expect.failure("not enabled", HttpService.GetAsync, HttpService, "")
expect.equal(#HttpService:GenerateGUID(false), 36)

local part = workspace.Map:WaitForChild("Spawn")
game:GetService("TweenService"):Create(part, TweenInfo.new(1), { Size = part.Size * 2 }):Play()
expect.equal(#part:GetChildren(), 0)
expect.equal(game:GetService("MarketplaceService"):UserOwnsGamePassAsync(1, 2), false)
expect.failure("no such ModuleScript", require, ServerStorage.Missing)
print("passed")
