"""Labels of a CT: its values say what is bone and air, and the fit names them."""
