reprise_program(bench_act PRIVATE acting process supervisor updater)
add_dependencies(bench_act reprise-replay)
