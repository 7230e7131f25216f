-- The lobby's Repeat as most games write it: a loop around task.wait, which keeps a coroutine suspended.
return function(instance: Instance, seconds: number, action: () -> ())
	task.spawn(function()
		local delay = math.random() * seconds
		while task.wait(delay) and (instance == game or instance.Parent) do
			local succeeded, problem = pcall(action)
			if not succeeded then
				warn(problem)
			end
			delay = seconds
		end
	end)
end
