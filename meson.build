project(
  'ksparse',
  'c',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

ksparse_install_dir = 'ksparse'
subdir('ksparse')
