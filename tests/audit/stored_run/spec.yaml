# A little of everything, on a corner of the data in studies/pbc. Far too small to show anything.
jmreport: 1
study: {id: small, title: A small study, version: "1"}
seeds: {master: 11, randomizations: 2}
data:
  subjects: {file: subjects.csv, id: id, where: id <= 34}
  visits: {file: visits.csv, id: id, time: year}
endpoints:
  bilirubin: {family: gaussian, formula: log(bili) ~ year, random: ~ 1}
survival:
  time: years
  status: status
  censored: [alive, transplant]
  events:
    death: {status: [dead], formula: ~ drug, association: {bilirubin: [value]}}
residuals:
  held: {reference: fixed, replicates: 4, against: [time]}
discrepancies:
  high: {statistic: "quantile(bilirubin, 0.9)", replicates: 4}
  deaths: {statistic: count(death), replicates: 4}
  spread: {statistic: sd(bilirubin), reference: posterior, replicates: 4}
automatic_checks: {reference: none}
deletions:
  whole: {kind: full, refit: 2}
posterior: {chains: 2, draws: 10}
predictions:
  clinic:
    landmarks: [1]
    window: 2
    parameters: estimates
    data:
      subjects: {file: subjects.csv, id: id, where: id > 34}
      visits: {file: visits.csv, id: id, time: year}
