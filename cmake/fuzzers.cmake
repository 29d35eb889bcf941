# Each fuzzer is a test that runs seeded inputs, or with PLAIT_FUZZ a program of libFuzzer's.
set(sample_object ${PROJECT_BINARY_DIR}/generated.o)
add_custom_command(OUTPUT ${sample_object} DEPENDS tests/programs/generated.c
                   COMMAND ${CMAKE_C_COMPILER} -O2 -g -c ${PROJECT_SOURCE_DIR}/tests/programs/generated.c -o ${sample_object})
add_custom_target(sample-object DEPENDS ${sample_object})

foreach(fuzzer generated:2000 line_tables:100000 options:300 records:1001 results:300)
    string(REGEX MATCH "[a-z_]+" name ${fuzzer})
    string(REGEX MATCH "[0-9]+" inputs ${fuzzer})
    add_executable(fuzz_${name} tests/fuzz/fuzz_${name}.c)
    add_dependencies(fuzz_${name} sample-object)
    target_link_libraries(fuzz_${name} PRIVATE plait-core)
    target_compile_definitions(fuzz_${name} PRIVATE SAMPLE_OBJECT="${sample_object}"
                               SAMPLE_RESULT="${PROJECT_SOURCE_DIR}/tests/formats/1.plait")
    if(PLAIT_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(fuzz_${name} PRIVATE tests/fuzz/seeded.c)
        add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
    endif()
endforeach()
