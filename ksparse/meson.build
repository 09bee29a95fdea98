# A host that vendors this folder sets `ksparse_install_dir`, for example to
# 'host/_vendor/ksparse', and calls subdir(). Every variable here is prefixed,
# because meson has one scope.

add_languages('c', native: false)
ksparse_python = import('python').find_installation(pure: false)
ksparse_checked = get_variable('ksparse_checked', false)

ksparse_simd_args = {
  'avx2': ['-mavx2', '-mfma'],
  'avx512': [
    '-mavx2', '-mfma', '-mavx512f', '-mavx512vl', '-mavx512dq', '-mavx512bw',
    '-mprefer-vector-width=512',
  ],
}

# Extension -> the instruction sets for which it is built again on x86-64.
ksparse_extensions = {
  '_core/_cpu': [],
  '_core/_rows': [],
  'compat/_capi': [],
  'io/_text': [],
  'kernels/_blocks': ['avx2'],
  'kernels/_dot_products': ['avx2', 'avx512'],
  'kernels/_structured': ['avx2', 'avx512'],
  'penalties/_prox': [],
  'solvers/hinge/_hinge': ['avx2'],
  'solvers/kernel/_metric': ['avx2', 'avx512'],
  'solvers/kernel/_stream': ['avx2', 'avx512'],
  'solvers/kernel_learning/_dag_newton': ['avx2'],
  'solvers/linalg/_dense': ['avx2'],
  'solvers/linalg/_design': ['avx2', 'avx512'],
  'solvers/matrices/_factors': ['avx2'],
  'solvers/proximal/_targets': ['avx2'],
  'solvers/proximal/_vertices': [],
  'solvers/sparse/_lasso': ['avx2'],
  'solvers/sparse/_newton': ['avx2'],
  'solvers/sparse/_patches': ['avx2'],
  'solvers/sparse/_pursuit': ['avx2'],
  'solvers/svm/_decisions': ['avx2'],
  'solvers/svm/_margin': ['avx2'],
  'solvers/svm/_smo': ['avx2', 'avx512'],
}

ksparse_directives = [
  'language_level=3',
  'boundscheck=' + ksparse_checked.to_string('True', 'False'),
  'wraparound=False',
  'initializedcheck=False',
  'cdivision=True',
  'auto_pickle=False',
  'binding=False',
  # These let stubtest compare each function's arguments with its stub's.
  'embedsignature=True',
  'embedsignature.format=clinic',
]

ksparse_c_args = meson.get_compiler('c').get_supported_arguments(
  '-O3',
  '-fno-math-errno',
  '-fno-trapping-math',
  '-ffp-contract=fast',
  '-fopenmp-simd',
  # Jamming moves the accumulators of our register tiles to memory.
  '-fno-loop-unroll-and-jam',
) + [
  # No hot loop touches a Python object, so these short cuts only lengthen the build.
  '-DCYTHON_CLINE_IN_TRACEBACK=0',
  '-DCYTHON_UNPACK_METHODS=0',
  '-DCYTHON_USE_PYLIST_INTERNALS=0',
  '-DCYTHON_USE_PYLONG_INTERNALS=0',
]

ksparse_link_args = []
if ksparse_checked
  ksparse_link_args = ['-fsanitize=address,undefined']
  ksparse_c_args += ksparse_link_args + ['-O0', '-g1', '-fno-sanitize-recover=all']
endif

# Cython spends a fifth of its time on looking for garbage, and finds little.
ksparse_cython = [
  ksparse_python, '-c', 'import gc, runpy; gc.disable(); runpy.run_module("cython", {}, "__main__")',
  '--fast-fail', '--directive', ','.join(ksparse_directives),
]

# Cython's support code is most of a small module, so it is built once for them all. They
# import it by an absolute name. This one has no package in it, which suits a vendored copy,
# and two copies that agree on it can share the module. See `_core/dispatch.py`.
ksparse_shared = '_ksparse_cython_' + run_command(
  ksparse_python, '-c', 'import Cython; print(Cython.__version__)', check: true,
).stdout().strip().underscorify()

# Each is a folder, a name, the C file, and more arguments for the compiler.
ksparse_builds = [[
  '_core',
  ksparse_shared,
  custom_target(
    output: ksparse_shared + '.c',
    command: ksparse_cython + ['--generate-shared', '@OUTPUT@'],
  ),
  ksparse_checked ? [] : ['-O2'],
]]

foreach ksparse_path, ksparse_twins : ksparse_extensions
  # `ksparse vendor --only` leaves out the sources that its host does not need.
  if import('fs').exists('FAMILIES') and not import('fs').exists(ksparse_path + '.pyx')
    continue
  endif
  ksparse_folder = import('fs').parent(ksparse_path)
  ksparse_name = import('fs').name(ksparse_path)
  ksparse_c = custom_target(
    input: ksparse_path + '.pyx',
    output: ksparse_name + '.c',
    depfile: ksparse_name + '.c.dep',
    command: ksparse_cython + [
      '--depfile', '--module-name', 'ksparse.' + ksparse_path.replace('/', '.'),
      '-I', meson.current_source_dir() / '..', '@INPUT@', '-o', '@OUTPUT@',
    ] + (ksparse_name == '_cpu' ? [] : ['--shared', ksparse_shared]),
  )
  ksparse_builds += [[ksparse_folder, ksparse_name, ksparse_c, []]]
  if not ksparse_checked and host_machine.cpu_family() == 'x86_64'
    foreach ksparse_simd : ksparse_twins
      # A twin is the same C file, whose entry point goes by another name.
      ksparse_twin = ksparse_name + '_' + ksparse_simd
      ksparse_entry = '-DPyInit_@0@=PyInit_@1@'.format(ksparse_name, ksparse_twin)
      ksparse_builds += [[
        ksparse_folder, ksparse_twin, ksparse_c, ksparse_simd_args[ksparse_simd] + [ksparse_entry],
      ]]
    endforeach
  endif
endforeach

foreach ksparse_build : ksparse_builds
  ksparse_python.extension_module(
    ksparse_build[1],
    ksparse_build[2],
    c_args: ksparse_c_args + ksparse_build[3] + ['-DKS_SHARED="@0@"'.format(ksparse_shared)],
    link_args: ksparse_link_args,
    dependencies: meson.get_compiler('c').find_library('m', required: false),
    install: true,
    subdir: ksparse_install_dir / ksparse_build[0],
  )
endforeach

ksparse_caches = []
foreach ksparse_folder : [
  '', '_core', 'cli', 'compat', 'compat/spams', 'datasets', 'io', 'kernels', 'losses',
  'metrics', 'models', 'models/common', 'models/kernel', 'models/kernel_learning',
  'models/linear', 'models/matrices', 'models/svm', 'models/tables', 'penalties', 'plot',
  'solvers', 'solvers/hinge', 'solvers/kernel', 'solvers/kernel_learning', 'solvers/linalg',
  'solvers/matrices', 'solvers/proximal', 'solvers/sparse', 'solvers/svm', 'vision',
]
  ksparse_caches += ksparse_folder / '__pycache__'
endforeach

install_subdir(
  '.',
  install_dir: ksparse_python.get_install_dir() / ksparse_install_dir,
  strip_directory: true,
  install_tag: 'python-runtime',
  exclude_directories: ksparse_caches,
)
