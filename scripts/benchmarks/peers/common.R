# Helpers of the R programs. Their arguments are NAME=VALUE.
arguments <- commandArgs(trailingOnly = TRUE)
option <- as.list(setNames(sub("^[^=]*=", "", arguments), sub("=.*", "", arguments)))
option <- type.convert(option, as.is = TRUE)
set.seed(1)

# The items are the columns named item1, item2, ...; scan is much faster than read.csv on wide files.
read_numbers <- function(path = option$data) {
  header <- scan(path, "", sep = ",", nlines = 1, quiet = TRUE)
  type <- if (all(startsWith(header, "item"))) integer() else double()
  cells <- scan(path, type, sep = ",", skip = 1, quiet = TRUE)
  matrix(cells, ncol = length(header), byrow = TRUE, dimnames = list(NULL, header))
}

select_columns <- function(table, prefix) {
  is_selected <- startsWith(colnames(table), prefix)
  if (all(is_selected)) table else if (any(is_selected)) table[, is_selected, drop = FALSE]
}

measure_cpu_seconds <- function(expression) sum(system.time(expression, gcFirst = FALSE)[1:2])
print_metric <- function(name, value) cat("\n", name, "=", value, "\n", sep = "")

# A list of draw-by-parameter matrices, one for each chain.
write_draws <- function(chains) {
  write.csv(do.call(rbind, lapply(chains, as.matrix)), "draws.csv", row.names = FALSE)
}
