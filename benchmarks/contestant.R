# Time glmnet or leaps in this process: contestant.R PACKAGE FOLDER WORKERS. The protocol is contestant.py's.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
workers <- as.integer(arguments[3])
suppressMessages(library(arguments[1], character.only = TRUE))
case <- type.convert(as.list(read.dcf(file.path(folder, "case.dcf"))[1, ]), as.is = TRUE)

read <- function(name, type = "double") {
  path <- file.path(folder, paste0(name, ".bin"))
  readBin(path, type, file.size(path) / if (type == "double") 8 else 4)
}
memory <- function(field) {
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}

y <- read("y")
X <- if (case$layout == "csc") {
  new("dgCMatrix", x = read("X"), i = read("indices", "integer"), p = read("indptr", "integer"),
      Dim = c(case$rows, case$columns))
} else {
  matrix(read("X"), case$rows, case$columns, byrow = case$layout == "C")
}

if (arguments[1] == "leaps") {
  run <- function() regsubsets(X, y, nvmax = case$size, really.big = TRUE)
  answer <- function(fit) {
    # Column k + 1 holds the intercept and weights of size k.
    solutions <- apply(rbind(c(TRUE, logical(case$columns)), summary(fit)$which), 1, function(kept) {
      replace(numeric(length(kept)), kept, lm.fit(cbind(1, X)[, kept, drop = FALSE], y)$coefficients)
    })
    list(coefs = solutions[-1, ], intercepts = solutions[1, ])
  }
} else {
  glmnet.control(fdev = 0, devmax = 1)
  if (workers > 1) doParallel::registerDoParallel(workers)
  # For the gaussian family, glmnet divides the ridge part of the penalty by sd(y).
  ridge <- (1 - case$alpha) * if (case$family == "gaussian") sqrt(mean((y - mean(y))^2)) else 1
  lambda <- read("peer_lambdas") * (case$alpha + ridge)
  alpha <- case$alpha / (case$alpha + ridge)
  folds <- read("fold_of_row", "integer") + 1
  run <- function() {
    if (case$task != "cv") return(glmnet(X, y, family = case$family, alpha = alpha, lambda = lambda, standardize = FALSE))
    cv.glmnet(X, y, family = case$family, alpha = alpha, lambda = lambda, standardize = FALSE,
              foldid = folds, parallel = workers > 1)$glmnet.fit
  }
  answer <- function(fit) {
    list(coefs = as.matrix(if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta), intercepts = fit$a0)
  }
}

timed <- function() {
  start <- Sys.time()
  fit <<- run()
  as.numeric(Sys.time() - start, units = "secs")
}
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- memory("VmRSS")
cat("ready\n")
times <- timed()
cat("timed\n")
extra <- memory("VmHWM") - before
while (sum(times) < 1) times <- c(times, timed())
results <- c(answer(fit), seconds = min(times), memory = extra)
for (name in names(results)) writeBin(as.double(results[[name]]), file.path(folder, "answer", name))
