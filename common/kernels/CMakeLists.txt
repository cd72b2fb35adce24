reprise_library(cuda_loader PUBLIC base PRIVATE ${CMAKE_DL_LIBS})
reprise_add_folders()
