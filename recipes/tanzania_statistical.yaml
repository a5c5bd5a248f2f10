# yaml-language-server: $schema=recipe.schema.json
#
# tanzania.yaml with two members made from the observations: a trend, and networks on the last three seasons.
title: Tanzania, October to December rainfall, with statistical members
models: ../../shared/data/nmme_tanzania_rain/*_hindcast.nc
obs: ../../shared/data/nmme_tanzania_rain/chirps_hindcast.nc
statistical: [trend, bagged]
predict:
  models:
    cola: ../../shared/data/nmme_tanzania_rain/cola_forecast.nc
    flor_a06: ../../shared/data/nmme_tanzania_rain/flor_a06_forecast.nc
    flor_b01: ../../shared/data/nmme_tanzania_rain/flor_b01_forecast.nc
  obs: ../../shared/data/nmme_tanzania_rain/chirps_forecast.nc # the members for 2020 start from 2019's rain
output: out/tanzania_statistical
