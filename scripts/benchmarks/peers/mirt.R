# One job of mirt's, at its default tolerances. The seconds exclude R's start-up and I/O.
suppressMessages(library(mirt))
types <- c(rasch = "Rasch", `2pl` = "2PL", `3pl` = "3PL", grm = "graded", gpcm = "gpcm")
responses <- if (!is.null(option$data)) select_columns(read_numbers(), "item")
fitted <- if (!is.null(option$fitted)) readRDS(option$fitted)
bank <- if (!is.null(option$bank)) read.csv(option$bank)
compute_intercepts <- function() -bank$a * as.matrix(bank[startsWith(names(bank), "b")])

# A model that holds the bank's graded or 2PL items. Building it takes time for every row.
build_fixed_model <- function(rows) {
  d <- compute_intercepts()
  build <- function(...) {
    mirt(rows, 1, "graded", technical = list(customK = rep(ncol(d) + 1, nrow(d))), ...)
  }
  values <- build(pars = "values")
  values$value[values$name == "a1"] <- bank$a
  values$value[startsWith(values$name, "d")] <- t(d)
  build(pars = values, TOL = NaN, verbose = FALSE)
}
build_placeholder_rows <- function() {
  matrix(0:ncol(compute_intercepts()), 60, nrow(bank), dimnames = list(NULL, bank$item))
}

# This setup is not timed.
if (option$job == "plausible" && is.null(fitted)) fitted <- build_fixed_model(responses)
if (option$job == "one") fitted <- build_fixed_model(build_placeholder_rows())
is_complete <- !is.null(fitted) && !anyNA(extract.mirt(fitted, "data"))
compute_item_fit <- function() if (is_complete) itemfit(fitted) else itemfit(fitted, "X2")

jobs <- list(
  fit = function() {
    model <- mirt(responses, 1, types[[option$model]], SE = !is.null(option$errors), verbose = FALSE)
    if (!is.null(option$save)) saveRDS(model, option$save, compress = FALSE)
  },
  check = function() itemstats(responses)$itemstats,
  score = function() fscores(build_fixed_model(build_placeholder_rows()), response.pattern = responses),
  one = function() {
    for (call in seq_len(option$calls)) fscores(fitted, response.pattern = responses[1, ])
  },
  simulate = function() simdata(bank$a, compute_intercepts(), option$persons, "graded"),
  items = function() coef(fitted, IRTpars = TRUE, simplify = TRUE)$items,
  persons = function() fscores(fitted, full.scores.SE = TRUE),
  plausible = function() do.call(cbind, fscores(fitted, plausible.draws = 10)),
  itemfit = compute_item_fit,
  personfit = function() personfit(fitted),
  dependence = function() residuals(fitted, type = "Q3", verbose = FALSE),
  report = function() {
    pdf("curves.pdf")
    print(plot(fitted, type = "trace"))
    dev.off()
    compute_item_fit()
  }
)
print_metric("seconds", measure_cpu_seconds(result <- jobs[[option$job]]()))
if (!is.null(result)) write.csv(result, "mirt.csv", row.names = FALSE)
