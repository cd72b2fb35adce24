reprise_library(process PUBLIC base)
