cmake_minimum_required(VERSION 3.18)
project(classify C)

find_program(DAPGC dapgc REQUIRED)
set(MODEL "${CMAKE_CURRENT_BINARY_DIR}/model" CACHE FILEPATH "The model; trained on penguins.csv if absent")

if(NOT EXISTS "${MODEL}")
  add_custom_command(
    OUTPUT "${MODEL}"
    COMMAND "${DAPGC}" train "${CMAKE_CURRENT_SOURCE_DIR}/../penguins.csv" -o "${MODEL}"
    VERBATIM)
endif()

# The C is emitted again, and checked, whenever the model changes.
add_custom_command(
  OUTPUT penguins.c penguins.h
  COMMAND "${DAPGC}" emit "${MODEL}" --lang c --name penguins
  COMMAND "${DAPGC}" verify "${MODEL}" --files penguins.c
  DEPENDS "${MODEL}"
  VERBATIM)

add_executable(classify main.c penguins.c)
target_include_directories(classify PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_features(classify PRIVATE c_std_99)
