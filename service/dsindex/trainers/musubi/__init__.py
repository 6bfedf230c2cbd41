"""kohya-ss/musubi-tuner."""
