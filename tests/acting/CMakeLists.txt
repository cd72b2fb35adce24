reprise_test(acting_test PRIVATE acting config process replay_service updater)
