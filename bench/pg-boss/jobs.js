// node jobs.js SCHEMA JOBS CLIENTS
//
// Sends so many jobs through pg-boss, fetches and completes each, and prints the seconds taken.
// The first run makes the schema. The connection comes from PGHOST and its kin.
'use strict'

const PgBoss = require('pg-boss')

const QUEUE = 'emails'
const BACKLOG = 10

// Each client keeps a few jobs ahead of itself, and takes whichever is next in the queue.
async function client (boss, number, jobs) {
  for (let done = 0; done < jobs;) {
    const count = Math.min(BACKLOG, jobs - done)
    for (let n = 0; n < count; n++) {
      await boss.send(QUEUE, { to: `user${number}.${done + n}@example.com`, template: 'receipt' })
    }
    for (const goal = done + count; done < goal;) {
      const [job] = await boss.fetch(QUEUE)
      if (job) {
        await boss.complete(QUEUE, job.id, { sent: true })
        done++
      }
    }
  }
}

async function main (schema, jobs, clients) {
  const boss = new PgBoss({ schema, max: clients, application_name: process.env.PGAPPNAME })
  boss.on('error', fail)
  await boss.start()
  await boss.createQueue(QUEUE)
  const started = performance.now()
  await Promise.all(Array.from({ length: clients },
    (_, number) => client(boss, number, Math.ceil(jobs / clients))))
  console.log((performance.now() - started) / 1000)
  await boss.stop({ graceful: false })
}

function fail (error) {
  console.error(error)
  process.exit(1)
}

main(process.argv[2], Number(process.argv[3]), Number(process.argv[4])).catch(fail)
