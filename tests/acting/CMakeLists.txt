reprise_test(acting_test PRIVATE acting checkpoint config process replay_service updater)
# The work is all in the libraries, and this halves the time to compile.
target_compile_options(acting_test PRIVATE -O0)
