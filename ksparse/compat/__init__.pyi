from . import spams as spams, svmutil as svmutil
