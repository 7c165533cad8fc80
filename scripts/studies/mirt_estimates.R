# R mirt's estimates, for compare_with_mirt.py. Arguments: RESPONSES TYPE OUT NODES CYCLES [prior]
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
responses <- read.csv(arguments[1], header = FALSE)
syntax <- sprintf("F = 1-%d", ncol(responses))
if (length(arguments) > 5) {
  syntax <- sprintf("%s\nPRIOR = (1-%d, g, expbeta, 5, 17)", syntax, ncol(responses))
}
# Its default tolerance stops EM early on long or steep tests.
model <- mirt(responses, syntax, arguments[2], quadpts = as.integer(arguments[4]), TOL = 1e-5,
              accelerate = "squarem", technical = list(NCYCLES = as.integer(arguments[5])),
              verbose = FALSE)
write.csv(coef(model, simplify = TRUE)$items, arguments[3], row.names = FALSE)
cat(extract.mirt(model, "converged"))
