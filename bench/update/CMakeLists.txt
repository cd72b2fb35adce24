reprise_library(random_batch SOURCES random_batch.cc PUBLIC updater)
reprise_program(bench_update SOURCES main.cc PRIVATE config random_batch supervisor)
