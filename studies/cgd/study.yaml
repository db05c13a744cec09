jmreport: 1

study:
  id: cgd
  title: Serious infections in a trial of gamma interferon
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: days
  subjects: {file: data/subjects.csv, id: id}

survival:
  time: days

recurrent:
  infection:
    data: {file: data/infections.csv, id: id, time: day}
    formula: ~ treat

estimands:
  infections: {kind: risk, treatment: treat, reference: placebo, times: [180, 300]}

alternatives:
  gap_time: {recurrent: {infection: {timescale: gap}}}
  piecewise: {recurrent: {infection: {baseline: piecewise}}}
  adjusted: {recurrent: {infection: {formula: ~ treat + age + inherit}}}

discrepancies:
  three_or_more:
    statistic: count(total(infection) > 2)
    question: Does the frailty give enough patients with many infections?

deletions:
  patients: {kind: full}

predictions:
  next_infection: {landmarks: [120], window: 120, parameters: estimates}
