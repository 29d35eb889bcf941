cmake_minimum_required(VERSION 3.18)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(plait VERSION ${version} LANGUAGES C)

option(PLAIT_WERROR "Treat warnings as errors" OFF)
option(PLAIT_SANITIZE "Build all but the agent with ASan and UBSan" OFF)
option(PLAIT_FUZZ "Build the fuzzers with libFuzzer; needs Clang and the two options around this" OFF)
option(PLAIT_UNIT_TESTS "Build the C unit tests" OFF)
set(PLAIT_MORE_PYTHONS "" CACHE PATH "A folder of Python environments to build the extension module for as well")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    set(arch ${CMAKE_SYSTEM_PROCESSOR})
    set(other_arch x86_64 aarch64)
    list(REMOVE_ITEM other_arch ${arch})
else()
    message(FATAL_ERROR "plait runs on Linux, on x86-64 and aarch64")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

# NVIDIA's NVTX headers come from the package nvidia-nvtx, or else from the system.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
                OUTPUT_VARIABLE python_path)
find_path(nvtx_headers nvtx3/nvToolsExtCounters.h HINTS ${python_path} PATH_SUFFIXES nvidia/cu13/include
          NO_CMAKE_PATH) # which under pip is the environment being installed into, with any version
if(NOT nvtx_headers)
    message(FATAL_ERROR "The NVTX headers were not found: ${Python_EXECUTABLE} -m pip install nvidia-nvtx")
endif()

include_directories(src)
include_directories(SYSTEM ${nvtx_headers})
add_compile_definitions(_GNU_SOURCE PLAIT_VERSION="${version}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-format-nonliteral $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<BOOL:${PLAIT_WERROR}>:-Werror>)

# Finds the files that match under src/, in subfolders too, without those for the other architecture.
function(sources_of out)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
    list(FILTER found EXCLUDE REGEX "${other_arch}\\.c$")
    set(${out} ${found} PARENT_SCOPE)
endfunction()

# The build tree has the layout of an installation, which is how plait finds its agent.
sources_of(signal_safe common/arch/*.c common/wire/*.c common/cpython/*.c common/preload/*.c)
sources_of(agent_sources target/agent/*.c)
sources_of(heap_sources target/agent/heap/*.c)
list(REMOVE_ITEM agent_sources ${heap_sources})
add_library(plait-agent-common OBJECT ${agent_sources} ${signal_safe})
add_library(plait-agent MODULE $<TARGET_OBJECTS:plait-agent-common>)
# A second build also wraps the allocators, so that they cost nothing unless they are recorded.
add_library(plait-agent-memory MODULE $<TARGET_OBJECTS:plait-agent-common> ${heap_sources})
include(cmake/old_glibc.cmake)
include(CheckIPOSupported)
check_ipo_supported(RESULT can_optimize_whole)
foreach(target plait-agent-common plait-agent plait-agent-memory)
    # A push passes through four files, and their calls would be a third of its cost.
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${can_optimize_whole}
        C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/plait)
    if(arch STREQUAL "x86_64")
        target_compile_options(${target} PRIVATE -mprfchw)
    endif()
    target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/target/agent/core/${arch}.map)
    # The agent changes its own table of symbols, so that table must share no page with code.
    target_link_options(${target} PRIVATE LINKER:-z,separate-code)
    # Lazy binding, or a dynamic thread-local, would run the loader inside a signal handler.
    target_compile_options(${target} PRIVATE -ftls-model=initial-exec)
    # Wrappers that jump on leave their caller's return address in place, in any build.
    target_compile_options(${target} PRIVATE -O2)
    target_link_options(${target} PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:-z,defs LINKER:--no-as-needed)
    target_compile_options(${target} PRIVATE -include${PROJECT_SOURCE_DIR}/src/target/agent/core/old_glibc.h)
    add_dependencies(${target} old-dl old-pthread)
    target_link_libraries(${target} PRIVATE $<TARGET_FILE:old-dl> $<TARGET_FILE:old-pthread>)
    set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()
sources_of(versioned_sources target/agent/versions.c)
set_source_files_properties(${versioned_sources} PROPERTIES COMPILE_FLAGS -fno-lto)
add_library(plait-jit MODULE src/target/jit_entry/entry.c)
set_target_properties(plait-jit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/plait)

set(libraries dw elf microhttpd iberty lzma minizip pcre2-8 sqlite3 zstd z)
if(arch STREQUAL "x86_64")
    list(APPEND libraries Zydis)
endif()
foreach(name ${libraries})
    find_library(${name}_library ${name})
    if(NOT ${name}_library)
        message(FATAL_ERROR "lib${name} was not found. On Debian and Ubuntu, scripts/install-packages.sh installs what the build needs.")
    endif()
    list(APPEND library_paths ${${name}_library})
endforeach()

sources_of(core_sources common/base/*.c store/*.c native/*.c record/*.c analysis/*.c output/*.c web/*.c)
# The viewer's page is inside the executable, so that there is nothing to find and no file to serve.
file(GLOB page_files CONFIGURE_DEPENDS viewer/*.html viewer/*.css viewer/*.js)
foreach(path ${page_files})
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER viewer_${name} symbol)
    string(APPEND embedded "EMBED(${symbol}, \"${path}\")\n")
    string(APPEND listed "    {\"${name}\", ${symbol}},\n")
endforeach()
# So is the same page as one file, for the HTML export.
set(page_bundle ${PROJECT_BINARY_DIR}/viewer_bundle.html)
add_custom_command(OUTPUT ${page_bundle} DEPENDS cmake/bundle_page.py ${page_files} VERBATIM
                   COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/bundle_page.py ${page_bundle} ${page_files})
string(APPEND embedded "EMBED(viewer_bundle_html, \"${page_bundle}\")\n")
configure_file(src/web/api/files.c.in viewer_files.c @ONLY)
set_source_files_properties(${PROJECT_BINARY_DIR}/viewer_files.c PROPERTIES OBJECT_DEPENDS "${page_files};${page_bundle}")
list(APPEND core_sources ${PROJECT_BINARY_DIR}/viewer_files.c)
# Merging the copy of two fields that were just stored apart stalls the processor, on every range.
sources_of(range_sources record/ranges/*.c record/core/gate.c record/core/tick_clock.c)
set_source_files_properties(${range_sources} ${agent_sources} ${heap_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
add_library(plait-core STATIC ${core_sources} ${signal_safe})
target_link_libraries(plait-core PUBLIC ${library_paths} pthread m)
if(PLAIT_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(plait-core PUBLIC ${sanitizers} $<$<BOOL:${PLAIT_FUZZ}>:-fsanitize=fuzzer-no-link>)
    target_link_options(plait-core PUBLIC ${sanitizers})
endif()

sources_of(cli_sources cli/*.c)
add_executable(plait ${cli_sources})
target_link_libraries(plait PRIVATE plait-core)
set_target_properties(plait PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The extension module, for one interpreter. The build tree's python/ is a package for them all.
sources_of(annotate_sources target/annotate/*.c)
function(add_extension target python)
    execute_process(COMMAND ${python} -c "import sys
if sys.version_info >= (3, 10):
    import sysconfig as s
    sys.stdout.write(s.get_path('include') + ';' + s.get_config_var('EXT_SUFFIX'))"
                    OUTPUT_VARIABLE facts)
    list(POP_FRONT facts headers suffix)
    if(NOT suffix OR suffix IN_LIST built_suffixes)
        return()
    endif()
    set(built_suffixes ${built_suffixes} ${suffix} PARENT_SCOPE)
    add_library(${target} MODULE ${annotate_sources})
    target_include_directories(${target} SYSTEM PRIVATE ${headers})
    target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _annotate SUFFIX ${suffix}
        INTERPROCEDURAL_OPTIMIZATION ${can_optimize_whole}
        C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/plait)
endfunction()

if(NOT PLAIT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_extension(plait-annotate ${Python_EXECUTABLE})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/plait)
    foreach(name __init__.py __main__.py _arguments.py _dask_worker.py _magic.py _recording.py _result.py cuda dask.py nvtx)
        file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/plait/${name} ${PROJECT_BINARY_DIR}/python/plait/${name} SYMBOLIC)
    endforeach()
endif()
if(PLAIT_MORE_PYTHONS)
    file(GLOB environments RELATIVE ${PLAIT_MORE_PYTHONS} ${PLAIT_MORE_PYTHONS}/*)
    foreach(name ${environments})
        add_extension(plait-annotate-${name} ${PLAIT_MORE_PYTHONS}/${name}/bin/python)
    endforeach()
endif()

# The executable writes its own manual and its scripts for shells.
function(add_shared_file path)
    get_filename_component(folder share/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    add_custom_command(TARGET plait POST_BUILD COMMAND plait ${ARGN} > ${PROJECT_BINARY_DIR}/share/${path})
endfunction()
if(NOT CMAKE_CROSSCOMPILING AND NOT PLAIT_SANITIZE)
    add_shared_file(man/man1/plait.1 man)
    add_shared_file(bash-completion/completions/plait completion bash)
    add_shared_file(zsh/site-functions/_plait completion zsh)
    add_shared_file(fish/vendor_completions.d/plait.fish completion fish)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION $<IF:$<BOOL:${SKBUILD}>,${SKBUILD_DATA_DIR},.>)
endif()

# In a wheel the executable is a script itself. Started through Python it would pass Python's
# ignored SIGPIPE and coerced locale on to the profiled program.
if(SKBUILD)
    install(TARGETS plait DESTINATION ${SKBUILD_SCRIPTS_DIR})
    install(TARGETS plait-annotate DESTINATION plait)
    install(TARGETS plait-agent plait-agent-memory plait-jit DESTINATION ${SKBUILD_DATA_DIR}/lib/plait)
else()
    install(TARGETS plait DESTINATION bin)
    install(TARGETS plait-agent plait-agent-memory plait-jit DESTINATION lib/plait)
endif()

if(PLAIT_UNIT_TESTS)
    enable_testing()
    file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*/test_*.c)
    include_directories(tests/unit)
    if(NOT arch STREQUAL "x86_64")
        list(FILTER unit_tests EXCLUDE REGEX x86_64)
    endif()
    foreach(source ${unit_tests})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE plait-core cmocka)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
    include(cmake/fuzzers.cmake)
    if(PLAIT_SANITIZE AND NOT PLAIT_FUZZ)
        add_executable(test_ring_for_races tests/unit/common/test_ring.c src/common/wire/ring.c)
        target_compile_options(test_ring_for_races PRIVATE -fsanitize=thread)
        target_link_libraries(test_ring_for_races PRIVATE -fsanitize=thread cmocka pthread)
        # ThreadSanitizer cannot start with the widest randomisation of addresses.
        add_test(NAME test_ring_for_races COMMAND sh -c "if setarch -R true; then exec setarch -R $0; else exec $0; fi"
                 $<TARGET_FILE:test_ring_for_races>)
    endif()
endif()
