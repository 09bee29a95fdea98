from .archive import load as load, save as save
from .fasta import load_fasta as load_fasta
from .libsvm import load_libsvm as load_libsvm, save_libsvm as save_libsvm
from .svmlight import dump_svmlight as dump_svmlight, load_svmlight as load_svmlight
from .table import load_table as load_table
from .tu import load_tu as load_tu
