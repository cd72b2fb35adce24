cmake_minimum_required(VERSION 3.20)
project(CartPoleClient LANGUAGES CXX)

find_package(Reprise REQUIRED)

add_executable(cartpole cartpole.cc)
target_link_libraries(cartpole PRIVATE Reprise::environment_grpc)
