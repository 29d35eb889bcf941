#include "common/base/cleanup.h"
#include "native/symbols/demangle.h"
#include "native/symbols/paths.h"
#include "unit.h"

static void expect(char *actual, const char *expected)
{
    SCOPED(drop_memory) char *owned = actual;
    assert_string_equal(owned, expected);
}

TEST(cpp_and_rust_symbols)
{
    expect(demangle("_ZN2at6native3addERKNS_6TensorE.cold", "lib.so"), "at::native::add");
    expect(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "lib.so"), "core::fmt::write");
    expect(demangle("_RNvNtCs1234_7mycrate3foo3bar", "lib.so"), "mycrate::foo::bar");
    expect(demangle("memcpy@@GLIBC_2.14", "libc.so.6"), "memcpy");
    expect(demangle("helper.isra.0.cold", "lib.so"), "helper");
    expect(demangle("_Zbroken", "lib.so"), "_Zbroken");
}

TEST(cython_symbols)
{
    const char *library = "mtrand.cpython-311-x86_64-linux-gnu.so";
    expect(demangle("__pyx_pw_5numpy_6random_6mtrand_11RandomState_1seed", library), "RandomState.seed");
    expect(demangle("__pyx_pw_5numpy_6random_6mtrand_3get_state", library), "get_state");
    expect(demangle("__pyx_pf_6mtrand_11RandomState___init__", library), "RandomState.__init__");
    expect(demangle("__pyx_fuse_1_0__pyx_f_6mtrand_int_to_array.isra.0", library), "int_to_array");
    expect(demangle("_ZL22__pyx_f_6mtrand_in_cppv", library), "in_cpp");
    expect(demangle("__pyx_f_99short", library), "short");
}

TEST(modules_and_origins)
{
    expect(path_python_module("/v/lib/python3.12/site-packages/pandas/core/__init__.py"), "pandas.core");
    expect(path_python_module("/usr/lib/python3.14t/json/decoder.py"), "json.decoder");
    expect(path_python_module("<frozen importlib._bootstrap>"), "importlib._bootstrap");
    expect(path_python_module("/absent/train.py"), "train");
    expect(path_resolve("/absent/build", "./../src//a.c"), "/absent/src/a.c");
    assert_true(path_is_python_library("/usr/lib/python3/dist-packages/a.py"));
    assert_false(path_is_python_library("/absent/lib/python_tools/a.py"));
    assert_true(path_is_native_library("/lib/x86_64-linux-gnu/libc.so.6"));
    assert_false(path_is_native_library("/library-of-mine/libmine.so"));
}

RUN_TESTS(cmocka_unit_test(cpp_and_rust_symbols), cmocka_unit_test(cython_symbols),
          cmocka_unit_test(modules_and_origins))
