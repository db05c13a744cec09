# Writes hazards.estimates.csv. Run from this folder: Rscript hazards.R
suppressPackageStartupMessages(library(JM))
patients <- read.csv("../../studies/pbc/data/subjects.csv")
visits <- read.csv("../../studies/pbc/data/visits.csv")
patients$died <- as.integer(patients$status == "dead")
found <- NULL
keep <- function(model, parameter, estimate, se = NA) {
  found <<- rbind(found, data.frame(model, parameter, estimate = unname(estimate), se = unname(se)))
}

# A piecewise exponential model is a Poisson regression on the pieces of each subject's follow-up.
pieces <- survSplit(Surv(years, died) ~ ., patients, cut = c(2, 5), episode = "piece")
fit <- glm(died ~ 0 + sex:factor(piece) + age + offset(log(years - tstart)), poisson, pieces)
names <- c("age", sprintf("baseline%d[sex=%s]", rep(1:3, each = 2), c("f", "m")))
keep("piecewise_strata", paste0("death.", names), coef(fit), sqrt(diag(vcov(fit))))

for (cause in c("dead", "transplant")) {
  fit <- survreg(Surv(years, status == cause) ~ age, patients, dist = "exponential")
  names <- paste0(sub("dead", "death", cause), c(".Intercept", ".age"))
  keep("exponential_competing", names, -coef(fit), sqrt(diag(vcov(fit))))
}

fit <- coxph(Surv(years, died) ~ age + drug + strata(sex), patients)
keep("cox_strata", c("death.age", "death.drug"), coef(fit), sqrt(diag(vcov(fit))))

marker <- lme(log(bili) ~ year, data = visits, random = ~ year | id)
# JM stops early on an uncentred age, and centring changes only the intercept.
patients$age <- patients$age - 50
event <- coxph(Surv(years, died) ~ drug + age, data = patients, x = TRUE)
joint <- function(model, names, ...) {
  rough <- jointModel(marker, event, timeVar = "year", ...)
  # JM's optimizer stops short unless it is told the scale of each parameter.
  fit <- jointModel(marker, event, timeVar = "year", init = rough$coefficients, iter.EM = 0,
    GHk = 9, parscale = sqrt(diag(vcov(rough))), tol3 = 1e-12, ...)
  table <- summary(fit)$`CoefTable-Event`[names(names), ]
  keep(model, paste0("death.", names), table[, 1], table[, 2])
}
usual <- c(drug = "drug", age = "age", Assoct = "value(bilirubin)")
joint("slope", c(usual, Assoct.s = "slope(bilirubin)"), method = "weibull-PH-aGH",
  parameterization = "both", derivForm = list(fixed = ~1, indFixed = 2, random = ~1, indRandom = 2))
joint("area", c(usual, Assoct.s = "area(bilirubin)"), method = "weibull-PH-aGH",
  parameterization = "both", derivForm = list(fixed = ~ 0 + year + I(year^2 / 2), indFixed = 1:2,
  random = ~ 0 + year + I(year^2 / 2), indRandom = 1:2))
joint("by_drug", c(usual, "Assoct:drug" = "value(bilirubin):drug"), method = "weibull-PH-aGH",
  interFact = list(value = ~drug, data = patients))
joint("piecewise", usual, method = "piecewise-PH-aGH", knots = c(2, 5))
joint("spline", usual, method = "spline-PH-aGH", knots = c(2, 5))
write.csv(found, "hazards.estimates.csv", row.names = FALSE)
