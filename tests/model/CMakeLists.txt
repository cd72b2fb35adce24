reprise_test(model_test PRIVATE model_plan)
