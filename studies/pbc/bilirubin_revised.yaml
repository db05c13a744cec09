jmreport: 1

study:
  id: pbc-bilirubin-revised
  title: Bilirubin and death in primary biliary cirrhosis, with serial errors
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
    # Log bilirubin is still skewed to the right. The minus sign keeps higher values higher.
    formula: I(-(bili + 0.1)^(-0.25)) ~ ns(year, knots = c(0.5, 1, 3, 7)) + sex + age
    random: ~ ns(year, 2)
    serial: exponential_with_noise
    spread: ~ ns(year, 2)

survival:
  time: years
  status: status
  censored: [alive, transplant]
  events:
    death:
      status: [dead]
      formula: ~ drug + age
      baseline: weibull
      association:
        bilirubin: [value, slope]

alternatives:
  classic:
    endpoints: {bilirubin: {formula: log(bili) ~ year, random: ~ year, serial: null, spread: null}}
    survival: {events: {death: {association: {bilirubin: [value]}}}}
  independent_errors:
    endpoints: {bilirubin: {serial: null}}
  constant_spread:
    endpoints: {bilirubin: {spread: null}}
  heavy_tails:
    endpoints: {bilirubin: {family: student_t, serial: null}}

# The model was chosen after these checks had been seen.
residuals:
  population: {target: population, prespecified: false}
  next_visit: {target: sequential, prespecified: false}
