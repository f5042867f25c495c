# mclust's search of its 14 families, on standardised columns: TABLE LEAST_K MOST_K.
suppressMessages(library(mclust))
arguments <- commandArgs(trailingOnly = TRUE)
set.seed(0)
# Its iterations have no limit by default, and on wide tables a search then takes many minutes.
capped <- emControl(itmax = c(500, 50))
points <- scale(read.csv(arguments[1]))
fit <- Mclust(points, G = arguments[2]:arguments[3], control = capped, verbose = FALSE)
writeLines(as.character(fit$classification), "mclust.txt")
