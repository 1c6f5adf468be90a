#define BOOST_TEST_MODULE mpi_check
#include <boost/test/unit_test.hpp>
