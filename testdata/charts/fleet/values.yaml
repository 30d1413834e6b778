team: platform
image: example.test/app:1.0
