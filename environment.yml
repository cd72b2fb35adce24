# The compiler, libraries and tools that `./run` installs. The `cuda` preset leaves out libtorch and takes it
# from PyTorch's wheel.
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  - libtorch=2.14.1=cpu_mkl*
  - libgrpc=1.83.1
  - libprotobuf=7.35.1
  - libabseil=20260526.0
  - onednn=3.13.4=omp*
  - libhwy=1.4.0
  - lz4-c=1.10.0
  - zlib=1.3
  - cli11=2.7.2
  - yaml-cpp=0.8.0
  - nlohmann_json=3.12.0
  - symengine=0.14.0
  - giflib=6.1.3
  - gtest=1.18.0
  - python=3.12
  - uv=0.12.21
