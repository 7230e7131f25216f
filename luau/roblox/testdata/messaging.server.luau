local expect = require("./expect")
local MessagingService = game:GetService("MessagingService")

local received = {}
local function subscribe(name)
	return MessagingService:SubscribeAsync("news", function(message)
		assert(math.abs(message.Sent - os.time()) <= 1)
		received[name] = (received[name] or 0) + message.Data.count
	end)
end
local first, second = subscribe("first"), subscribe("second")
MessagingService:PublishAsync("news", { count = 1 })
task.wait(1)
first:Disconnect()
MessagingService:PublishAsync("news", { count = 10 })
task.wait(1)
second:Disconnect()
expect.equal({ received.first, received.second }, { 1, 11 })
expect.failure("ItemValueSizeTooLarge", MessagingService.PublishAsync, MessagingService, "news", string.rep("x", 2000))
expect.failure("InvalidRequest", MessagingService.SubscribeAsync, MessagingService, "", print)
print("passed")
