reprise_add_folders()
reprise_library(environments SOURCES open_environments.cc PUBLIC envs PRIVATE remote)
