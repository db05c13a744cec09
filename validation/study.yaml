jmreport: 1
study: {id: validation, title: A simulated trial, version: "1"}
seeds: {master: 0}
data:
  time_unit: years
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: year}
endpoints:
  marker: {family: gaussian, formula: marker ~ year + arm, random: ~ 1}
  seizures: {family: poisson, formula: seizures ~ year, random: ~ 1}
survival:
  time: years
  status: died
  censored: [0]
  events:
    death: {status: [1], formula: ~ arm, association: {marker: [value]}}

residuals:
  population: {target: population, against: [time, fitted, age], by: [site]}
  conditional: {target: conditional}
  sequential: {target: sequential}
associations:
  population: {target: population}
  conditional: {target: conditional}
  sequential: {target: sequential}
  subjects: {pairing: subject}
sequential:
  orderings: {orderings: [[marker, seizures], [seizures, marker]]}
discrepancies:
  both_high: {statistic: mean(marker > 0.5 and seizures > 5), by: [arm]}
  correlation: {statistic: "corr(marker, seizures)"}
  zeros: {statistic: count(seizures == 0), alternative: greater}
  early_deaths: {statistic: count(death and years < 2)}
  conditional_zeros: {statistic: count(seizures == 0), alternative: greater, target: conditional}
