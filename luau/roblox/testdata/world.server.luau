local expect = require("./expect")
local HttpService, TextService = game:GetService("HttpService"), game:GetService("TextService")

-- A stub is neither less nor greater than anything, and a loop over its pages ends.
local distance = (workspace.Map.Door.Position - Vector3.one).Magnitude
expect.equal({ distance < 10, distance >= 10, workspace.Map.Name }, { false, false, "Map" })
expect.equal(game.Players:GetFriendsAsync(1).IsFinished, true)
CFrame.fromMatrix(Vector3.zero, Vector3.xAxis, Vector3.yAxis):ToOrientation()
Color3.new():ToHSV()

local part = Instance.new("WedgePart", Workspace)
part.Position += Vector3.one
expect.equal({ part:isA("BasePart"), part.Position.X, part.Anchored }, { true, 1, false })
game:GetService("Debris"):AddItem(part, 1)
expect.equal(part.Parent, workspace)
task.wait(2)
expect.equal(part.Parent, nil)

expect.equal(HttpService:UrlEncode("a b&"), "a%20b%26")
expect.equal(TextService:FilterStringAsync("hello", 1):GetNonChatStringForBroadcastAsync(), "hello")
expect.equal(game.Players:GetUserIdFromNameAsync(game.Players:GetNameFromUserIdAsync(7)), 7)

local store = game.DataStoreService:GetDataStore("buffers")
store:SetAsync("key", { content = buffer.fromstring("\0\255") })
expect.equal(buffer.tostring(store:GetAsync("key").content), "\0\255")

-- Time passes in a loop of calls that the cache answers.
local deadline = time() + 1
repeat
	store:GetAsync("key")
until time() > deadline

print("passed")
