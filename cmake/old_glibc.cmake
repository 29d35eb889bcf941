# Before 2.34, glibc had the loader's and the threads' calls in libraries of their own, under older versions.
# The agent is linked against empty stand-ins for those, so that it asks for symbols that every glibc has.
# An argument is a library's name, and then groups of VERSION:SYMBOL:SYMBOL…, with the versions of x86-64.
function(add_old_library target soname)
    set(folder ${PROJECT_BINARY_DIR}/old-glibc)
    if(arch STREQUAL "aarch64") # whose first glibc has them all
        string(REGEX REPLACE ";[0-9.]+:" ":" groups "${ARGN}")
        string(REGEX REPLACE "^[0-9.]+:" "2.17:" groups "${groups}")
    else()
        set(groups ${ARGN})
    endif()
    foreach(group ${groups})
        string(REPLACE ":" ";" symbols ${group})
        list(POP_FRONT symbols version)
        string(APPEND script "GLIBC_${version} { ${symbols}; };\n")
        foreach(symbol ${symbols})
            string(APPEND source "void ${symbol}(void) {}\n")
        endforeach()
    endforeach()
    file(CONFIGURE OUTPUT ${folder}/${target}.map CONTENT "${script}")
    file(CONFIGURE OUTPUT ${folder}/${target}.c CONTENT "${source}")
    add_library(${target} SHARED ${folder}/${target}.c)
    set_target_properties(${target} PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${folder} COMPILE_OPTIONS -w)
    target_link_options(${target} PRIVATE LINKER:-soname,${soname} LINKER:--version-script=${folder}/${target}.map)
endfunction()

add_old_library(old-dl libdl.so.2 2.2.5:dladdr:dlopen:dlsym:dlvsym 2.3.3:dladdr1:dlinfo)
add_old_library(old-pthread libpthread.so.0 2.2.5:pthread_attr_getstacksize:pthread_key_create:pthread_setspecific)
