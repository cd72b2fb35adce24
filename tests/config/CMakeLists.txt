reprise_test(config_test PRIVATE config process)
