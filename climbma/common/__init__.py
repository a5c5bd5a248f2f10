"""What reading files and statistics both need: errors, units, axes and NetCDF output."""
