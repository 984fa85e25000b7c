# On Debian: apt-get install g++ make pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc
PROTO ?= ../../proto
BUILD ?= build
CXXFLAGS ?= -O2

COMPILE = $(CXX) -std=c++17 $(CXXFLAGS) -I$(BUILD) $(shell pkg-config --cflags grpc++ protobuf) -c
PROTOS = $(wildcard $(PROTO)/sumfac/v1/*.proto)
SERVICE = $(BUILD)/sumfac/v1/service.grpc.pb.cc
STUBS = $(SERVICE) $(PROTOS:$(PROTO)/%.proto=$(BUILD)/%.pb.cc)

$(BUILD)/poisson: $(BUILD)/poisson.o $(STUBS:.cc=.o)
	$(CXX) $^ $(shell pkg-config --libs grpc++ protobuf) -o $@

$(BUILD)/poisson.o: poisson.cc $(STUBS)
	$(COMPILE) -Wall $< -o $@

%.pb.o: %.pb.cc
	$(COMPILE) $< -o $@

$(STUBS) &: $(PROTOS)
	mkdir -p $(BUILD)
	protoc -I$(PROTO) --cpp_out=$(BUILD) --grpc_out=$(BUILD) \
	  --plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) $^
