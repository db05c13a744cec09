jmreport: 1

study:
  id: heart
  title: Survival on the Stanford heart transplant programme
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: days
  subjects: {file: data/subjects.csv, id: id}
  visits: {file: data/changes.csv, id: id, time: day}

survival:
  time: days
  status: death
  censored: [0]
  events:
    death:
      status: [1]
      formula: ~ age + surgery + transplant
      baseline: {kind: piecewise, knots: [30, 200]}

deletions:
  risk_sets: {kind: risk_set}

alternatives:
  fading: {survival: {events: {death: {formula: "~ age + surgery + transplant + surgery:I(time > 100)"}}}}
