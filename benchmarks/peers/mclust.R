# mclust's search of its 14 families, on standardised columns: TABLE LEAST_K MOST_K.
suppressMessages(library(mclust))
arguments <- commandArgs(trailingOnly = TRUE)
set.seed(0)
fit <- Mclust(scale(read.csv(arguments[1])), G = arguments[2]:arguments[3], verbose = FALSE)
writeLines(as.character(fit$classification), "mclust.txt")
