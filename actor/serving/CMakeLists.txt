reprise_library(serving PUBLIC acting remote)
