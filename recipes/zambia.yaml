# yaml-language-server: $schema=recipe.schema.json
#
# October to March rainfall in Zambia's ten provinces: one set of weights for each, over 29 CMIP6 models.
# The files end in 2014, so there is no change to project. The data lie in a folder `shared` beside the checkout.
title: Zambia, October to March rainfall
variable: prmean
models:
  ACCESS-CM2: ../../shared/data/zambia_cmip6_rain/M1.nc
  BCC-CSM2-MR: ../../shared/data/zambia_cmip6_rain/M2.nc
  CMCC-ESM2: ../../shared/data/zambia_cmip6_rain/M3.nc
  CNRM-CM6-1-HR: ../../shared/data/zambia_cmip6_rain/M4.nc
  HadGEM3-GC3-1-LL: ../../shared/data/zambia_cmip6_rain/M5.nc
  IITM-ESM: ../../shared/data/zambia_cmip6_rain/M6.nc
  INM-CM5-0: ../../shared/data/zambia_cmip6_rain/M7.nc
  IPSL-CM6A-LR: ../../shared/data/zambia_cmip6_rain/M8.nc
  MIROC6: ../../shared/data/zambia_cmip6_rain/M9.nc
  MIROC-ES2L: ../../shared/data/zambia_cmip6_rain/M10.nc
  MRI-ESM2-0: ../../shared/data/zambia_cmip6_rain/M11.nc
  NorESM2-MM: ../../shared/data/zambia_cmip6_rain/M12.nc
  TaiESM1: ../../shared/data/zambia_cmip6_rain/M13.nc
  UKESM1-0-LL: ../../shared/data/zambia_cmip6_rain/M14.nc
  CanESM5: ../../shared/data/zambia_cmip6_rain/M15.nc
  CESM2: ../../shared/data/zambia_cmip6_rain/M16.nc
  CESM2-WACCM: ../../shared/data/zambia_cmip6_rain/M17.nc
  CMCC-CM2-SR5: ../../shared/data/zambia_cmip6_rain/M18.nc
  CNRM-CM6-1: ../../shared/data/zambia_cmip6_rain/M19.nc
  CNRM-ESM2-1: ../../shared/data/zambia_cmip6_rain/M20.nc
  EC-Earth3-CC: ../../shared/data/zambia_cmip6_rain/M21.nc
  EC-Earth3-Veg-LR: ../../shared/data/zambia_cmip6_rain/M22.nc
  FGOALS-g3: ../../shared/data/zambia_cmip6_rain/M23.nc
  GFDL-ESM4: ../../shared/data/zambia_cmip6_rain/M24.nc
  HadGEM3-GC31-MM: ../../shared/data/zambia_cmip6_rain/M25.nc
  INM-CM4-8: ../../shared/data/zambia_cmip6_rain/M26.nc
  KACE-1-0-G: ../../shared/data/zambia_cmip6_rain/M27.nc
  MPI-ESM1-2-LR: ../../shared/data/zambia_cmip6_rain/M28.nc
  NESM3: ../../shared/data/zambia_cmip6_rain/M29.nc
obs: ../../shared/data/zambia_cmip6_rain/OBS.nc
regions: ../../shared/data/zambia_cmip6_rain/zambia_provinces_wgs84.geojson
fit:
  kind: projection
  over: [lat, lon]
  families: auto
output: out/zambia
