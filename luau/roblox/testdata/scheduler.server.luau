local expect = require("./expect")
local RunService = game:GetService("RunService")

local order = {}
task.delay(1, table.insert, order, "delay")
task.defer(table.insert, order, "defer")
task.spawn(table.insert, order, "spawn")
task.cancel(task.delay(0.5, table.insert, order, "cancelled"))
spawn(function() table.insert(order, "legacy") end)
local startTime = os.clock()
expect.equal(task.wait(2), 2)
expect.equal(order, { "spawn", "defer", "legacy", "delay" })
expect.equal(os.clock() - startTime, 2)
expect.equal(time(), 2)
expect.equal(math.floor(tick()), os.time())

-- A timer does not resume a thread that something else has resumed.
local resumeCount = 0
task.spawn(task.spawn(function()
	task.wait(1)
	resumeCount += 1
	task.wait(5)
	resumeCount += 1
end))
task.wait(2)
expect.equal(resumeCount, 1)

local frameCount = 0
local connection = RunService.Heartbeat:Connect(function() frameCount += 1 end)
task.wait(1.005)
connection:Disconnect()
task.wait(1)
expect.equal(frameCount, 60)
expect.equal(connection.Connected, false)
assert(RunService.PostSimulation:Wait() > 0)

local depth, problem = 0, nil
local function deferAgain()
	depth += 1
	problem = select(2, pcall(task.defer, deferAgain))
end
task.defer(deferAgain)
task.wait()
expect.equal(depth, 80)
assert(string.find(problem, "re-entrancy", 1, true))

-- Coroutines that only the engine refers to survive collections.
local event, resumed = Instance.new("BindableEvent"), {}
do
	local function suspend(name)
		return task.spawn(function()
			coroutine.yield()
			resumed[name] = true
		end)
	end
	local inHandler = suspend("handler")
	event.Event:Once(function() task.spawn(inHandler) end)
	task.delay(1, suspend("timer"))
	task.delay(1, task.spawn, suspend("argument"))
end
for _ = 1, 200 do
	table.create(10000, 0)
end
event:Fire()
task.wait(2)
assert(resumed.handler and resumed.timer and resumed.argument)
print("passed")
