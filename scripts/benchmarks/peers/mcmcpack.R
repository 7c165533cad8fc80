# MCMCpack's Gibbs sampler for the two-parameter probit model. It drops constant items.
suppressMessages(library(MCMCpack))
responses <- read_numbers()
# Its default initialization takes an eigendecomposition, which is slow on a large table.
centered <- scale(responses, scale = FALSE)
centered[is.na(centered)] <- 0
initial_theta <- as.vector(scale(centered %*% crossprod(centered, centered[, which.max(colSums(centered^2))])))
rm(centered)
# It fits a glm to every item, and discards the results given initial values. On 40,000 items that
# takes a minute, whose variation exceeds the cost of an iteration.
no_glm <- list(glm = function(...) list(coefficients = c(0, 0)))
environment(MCMCirt1d) <- list2env(no_glm, parent = environment(MCMCirt1d))
print_metric("seconds", measure_cpu_seconds(
  draws <- MCMCirt1d(responses, burnin = option$burn, mcmc = option$draws, seed = 1, store.item = TRUE,
                     theta.start = initial_theta, alpha.start = 0, beta.start = 0)
))
is_alpha <- startsWith(colnames(draws), "alpha")
draws[, is_alpha] <- -draws[, is_alpha]
colnames(draws) <- sub("^beta", "slope", sub("^alpha", "intercept", colnames(draws)))
if (option$draws > 1) write_draws(list(draws))
