-- Calls `action` every `seconds` for as long as `instance` is in the game. A failed call is retried in the next period.
return function(instance: Instance, seconds: number, action: () -> ())
	local function runAction()
		if instance ~= game and not instance.Parent then
			return
		end
		local succeeded, problem = pcall(action)
		if not succeeded then
			warn(problem)
		end
		task.delay(seconds, runAction)
	end
	task.delay(math.random() * seconds, runAction)
end
