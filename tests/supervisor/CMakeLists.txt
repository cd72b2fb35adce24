reprise_test(supervisor_test PRIVATE process supervisor)
