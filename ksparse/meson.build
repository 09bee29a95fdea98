# A host that vendors this folder sets `ksparse_install_dir`, for example to
# 'host/_vendor/ksparse', and calls subdir(). Every variable here is prefixed,
# because meson has one scope.

add_languages('c', native: false)
ksparse_python = import('python').find_installation(pure: false)
ksparse_checked = get_variable('ksparse_checked', false)

# Extension -> whether it is hot, and so built a second time for AVX2.
ksparse_extensions = {
  '_core/_cpu': false,
  '_core/_rows': false,
  'compat/_capi': false,
  'io/_text': false,
  'kernels/_blocks': true,
  'kernels/_dot_products': true,
  'kernels/_structured': true,
  'penalties/_prox': false,
  'solvers/_dag_newton': true,
  'solvers/_dense': true,
  'solvers/_design': true,
  'solvers/_factors': true,
  'solvers/_hinge': true,
  'solvers/_lasso': true,
  'solvers/_margin': true,
  'solvers/_patches': true,
  'solvers/_pursuit': true,
  'solvers/_smo': true,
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

foreach ksparse_path, ksparse_hot : ksparse_extensions
  ksparse_folder = ksparse_path.split('/')[0]
  ksparse_name = ksparse_path.split('/')[1]
  ksparse_builds = [[ksparse_name, files(ksparse_path + '.pyx'), []]]
  if ksparse_hot and not ksparse_checked and host_machine.cpu_family() == 'x86_64'
    ksparse_twin = configure_file(
      input: '_core/twin.pyx.in',
      output: ksparse_name + '_avx2.pyx',
      configuration: {'NAME': ksparse_name},
    )
    ksparse_builds += [[ksparse_name + '_avx2', ksparse_twin, ['-mavx2', '-mfma']]]
  endif

  foreach ksparse_build : ksparse_builds
    ksparse_c = custom_target(
      input: ksparse_build[1],
      output: ksparse_build[0] + '.c',
      depfile: ksparse_build[0] + '.c.dep',
      command: [
        ksparse_python, '-m', 'cython', '--depfile', '--fast-fail',
        '--directive', ','.join(ksparse_directives),
        '--module-name', '.'.join('ksparse', ksparse_folder, ksparse_build[0]),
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
