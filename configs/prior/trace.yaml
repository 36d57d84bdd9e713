# U has density proportional to exp(h·p·tr U).
name: trace
h: null  # How closely U gathers at the identity.
