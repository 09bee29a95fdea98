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
  'kernels/_structured': ['avx2'],
  'penalties/_prox': [],
  'solvers/kernel_learning/_dag_newton': ['avx2'],
  'solvers/linalg/_dense': ['avx2'],
  'solvers/linalg/_design': ['avx2', 'avx512'],
  'solvers/matrices/_factors': ['avx2'],
  'solvers/hinge/_hinge': ['avx2'],
  'solvers/sparse/_lasso': ['avx2'],
  'solvers/svm/_margin': ['avx2'],
  'solvers/sparse/_patches': ['avx2'],
  'solvers/sparse/_pursuit': ['avx2'],
  'solvers/svm/_smo': ['avx2'],
}

# Given here and not in file headers, which `include` does not inherit.
ksparse_directives = [
  'language_level=3',
  'boundscheck=' + ksparse_checked.to_string('True', 'False'),
  'wraparound=False',
  'initializedcheck=False',
  'cdivision=True',
  'auto_pickle=False',
  'binding=False',
]

ksparse_c_args = meson.get_compiler('c').get_supported_arguments(
  '-O3',
  '-fno-math-errno',
  '-fno-trapping-math',
  '-ffp-contract=fast',
  '-fopenmp-simd',
  # Jamming moves the accumulators of our register tiles to memory.
  '-fno-loop-unroll-and-jam',
) + ['-DCYTHON_CLINE_IN_TRACEBACK=0']

ksparse_link_args = []
if ksparse_checked
  ksparse_link_args = ['-fsanitize=address,undefined']
  ksparse_c_args += ksparse_link_args + ['-O0', '-g1', '-fno-sanitize-recover=all']
endif

foreach ksparse_path, ksparse_twins : ksparse_extensions
  ksparse_folder = import('fs').parent(ksparse_path)
  ksparse_name = import('fs').name(ksparse_path)
  ksparse_builds = [[ksparse_name, files(ksparse_path + '.pyx'), []]]
  if not ksparse_checked and host_machine.cpu_family() == 'x86_64'
    foreach ksparse_simd : ksparse_twins
      ksparse_twin = ksparse_name + '_' + ksparse_simd
      ksparse_source = configure_file(
        input: '_core/twin.pyx.in',
        output: ksparse_twin + '.pyx',
        configuration: {'NAME': ksparse_name},
      )
      ksparse_builds += [[ksparse_twin, ksparse_source, ksparse_simd_args[ksparse_simd]]]
    endforeach
  endif

  foreach ksparse_build : ksparse_builds
    ksparse_c = custom_target(
      input: ksparse_build[1],
      output: ksparse_build[0] + '.c',
      depfile: ksparse_build[0] + '.c.dep',
      command: [
        ksparse_python, '-m', 'cython', '--depfile', '--fast-fail',
        '--directive', ','.join(ksparse_directives),
        '--module-name', '.'.join('ksparse', ksparse_folder.replace('/', '.'), ksparse_build[0]),
        '-I', meson.current_source_dir() / '..',
        '-I', meson.current_source_dir() / ksparse_folder,
        '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    ksparse_python.extension_module(
      ksparse_build[0],
      ksparse_c,
      c_args: ksparse_c_args + ksparse_build[2],
      link_args: ksparse_link_args,
      dependencies: meson.get_compiler('c').find_library('m', required: false),
      install: true,
      subdir: ksparse_install_dir / ksparse_folder,
    )
  endforeach
endforeach

ksparse_caches = []
foreach ksparse_folder : [
  '', '_core', 'cli', 'compat', 'compat/spams', 'datasets', 'io', 'kernels', 'losses',
  'metrics', 'models', 'models/kernel', 'models/kernel_learning', 'models/linear',
  'models/matrices', 'models/svm', 'penalties', 'plot', 'solvers', 'vision',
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
