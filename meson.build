project(
  'ksparse',
  'c',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

ksparse_install_dir = 'ksparse'
ksparse_checked = get_option('checked')
subdir('ksparse')

# `ksparse vendor` copies it from there.
install_data(
  'LICENSE',
  install_dir: ksparse_python.get_install_dir() / 'ksparse',
  install_tag: 'python-runtime',
)
