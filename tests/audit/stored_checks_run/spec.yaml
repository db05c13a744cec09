# Each kind of check and deletion, on a corner of the data in studies/pbc. Too small to show anything.
jmreport: 1
study: {id: every-kind, title: Every kind of check, version: "1"}
seeds: {master: 7, randomizations: 2}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: year}
endpoints:
  bilirubin: {family: gaussian, formula: log(bili) ~ year, random: ~ 1}
  hepatomegaly: {family: bernoulli, formula: hepato ~ year, random: ~ 1}
survival:
  time: years
  status: status
  censored: [alive, transplant]
  events:
    death: {status: [dead], formula: ~ age, strata: [drug], association: {bilirubin: [value]}}
residuals:
  population: {endpoints: [bilirubin], against: [time], replicates: 19}
associations:
  both: {endpoints: [bilirubin, hepatomegaly], statistics: [pearson], replicates: 19}
sequential:
  in_turn: {orderings: [[bilirubin, hepatomegaly]], replicates: 19}
discrepancies:
  enlarged: {statistic: count(ever(hepatomegaly == 1)), by: [drug], replicates: 19}
automatic_checks: {replicates: 19}
deletions:
  event_record: {kind: conditional, refit: 2}
  whole_subject: {kind: full, refit: 2}
  risk_sets: {kind: risk_set, refit: 2}
