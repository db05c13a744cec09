jmreport: 1

study:
  id: pbc-five-markers
  title: Five laboratory markers, death and transplantation in primary biliary cirrhosis
  version: "1.0"

seeds:
  master: 20270102

data:
  time_unit: years
  subjects: {file: data/subjects.csv, id: id}
  visits: {file: data/visits.csv, id: id, time: year}

endpoints:
  bilirubin:
    family: gaussian
    formula: log(bili) ~ ns(year, 3)
    random: ~ ns(year, 3)
  albumin:
    family: gaussian
    formula: albumin ~ ns(year, 3)
    random: ~ ns(year, 3)
  platelets:
    family: gaussian
    formula: sqrt(platelet) ~ ns(year, 3)
    random: ~ ns(year, 3)
  prothrombin:
    family: gaussian
    formula: log(protime) ~ ns(year, 2)
    random: ~ ns(year, 2)
  hepatomegaly:
    family: bernoulli
    formula: hepato ~ ns(year, 2)
    random: ~ 1

survival:
  time: years
  status: status
  censored: [alive]
  events:
    death:
      status: [dead]
      formula: ~ drug + age
      association:
        bilirubin: [value]
        albumin: [value]
        platelets: [value]
        prothrombin: [value]
        hepatomegaly: [value]
    transplant:
      status: [transplant]
      formula: ~ age
      association:
        bilirubin: [value]

residuals:
  conditional: {target: conditional}

deletions:
  risk_sets: {kind: risk_set, refit: 20}

predictions:
  three_years: {landmarks: [5], window: 3, parameters: estimates}
