// Runs Luau sources in official Luau. Reads a JSON array of sources from stdin, and writes a JSON array of results.
// With --time, each result is the least processor time of 3 runs, in milliseconds. Otherwise it is the driver's description.
import { readFileSync } from 'node:fs'
import { json } from 'node:stream/consumers'
import { LuauState } from 'luau-web'

const driverSource = readFileSync(new URL('testdata/driver.luau', import.meta.url), 'utf8')

async function describeCase(state, source) {
  const chunk = state.loadstring(source, '=case')
  if (typeof chunk === 'string') return `syntax error ${chunk}`
  const [runCase] = await state.loadstring(driverSource, '=driver', true)()
  const [description] = await runCase(chunk)
  return description
}

async function measureCase(state, source) {
  const chunk = state.loadstring(source, '=case', true)
  let leastMs = Infinity
  for (let run = 0; run < 3; run++) {
    const start = process.cpuUsage()
    await chunk()
    const { user, system } = process.cpuUsage(start)
    leastMs = Math.min(leastMs, (user + system) / 1000)
  }
  return leastMs
}

const evaluate = process.argv.includes('--time') ? measureCase : describeCase
const results = []
for (const source of await json(process.stdin)) {
  const state = await LuauState.createAsync()
  results.push(await evaluate(state, source))
  state.destroy()
}
process.stdout.write(JSON.stringify(results))
