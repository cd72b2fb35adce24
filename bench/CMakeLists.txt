reprise_add_folders()
